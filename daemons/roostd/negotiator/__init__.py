"""The negotiator: decides which idle jobs get which free cores."""
