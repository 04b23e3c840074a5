"""The filter bank's linear model: how it is fitted, lent to another person, and adapted."""
