"""The compiled core. It sees arrays of numbers, and knows no estimator, data frame or file."""
