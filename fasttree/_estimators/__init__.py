"""The estimators: parameters, fit and predict."""
