"""Times a whole count in gst-codi, PyTorch and ONNX Runtime, with the same weights."""
