"""Labels and predictions as files that other tools read and write."""
