"""Jobs read earlier results through this package, in today's format whichever release wrote them."""
