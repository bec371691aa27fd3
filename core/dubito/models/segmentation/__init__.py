"""BRUNet, which gives each pixel a class: its layers, training, tiling and quick fit."""
