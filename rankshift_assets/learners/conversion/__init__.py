"""Converts fitted built-in learners to ONNX, the format of an exported model."""
