"""Any parameter of any model as a function of a linear predictor. See chapter 24."""
