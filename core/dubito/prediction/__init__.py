"""Using a model with no study: from Python, for `dubito predict`, and as ONNX."""
