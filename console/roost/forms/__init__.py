"""What the submit forms mean, apart from any screen: typed fields in, a submit file out."""
