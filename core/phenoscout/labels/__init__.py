"""Labels in every format, drafts of new ones, and scores of a model against them."""
