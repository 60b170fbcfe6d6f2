"""The built-in learners as parts of an ONNX graph."""
