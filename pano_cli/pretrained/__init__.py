"""Other people's networks, which the `detect` extra fetches once and keeps as ONNX."""
