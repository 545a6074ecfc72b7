"""Arrays in, arrays out: the numerics that the estimators and the commands share."""
