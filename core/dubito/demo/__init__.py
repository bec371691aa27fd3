"""Ready studies, to try Dubito with and to present it."""
