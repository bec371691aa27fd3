"""Model versions and pretrained networks, as a study keeps them."""
