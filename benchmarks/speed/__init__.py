"""Each module's ``rows()`` times one area of the package beside its best peer."""
