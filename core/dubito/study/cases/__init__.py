"""Where cases, their detected nuclei, corrections and signed results are stored."""
