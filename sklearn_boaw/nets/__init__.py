"""Networks: torch modules, their skorch training, and the estimators around them."""
