"""The macro language that submit files and configuration share."""
