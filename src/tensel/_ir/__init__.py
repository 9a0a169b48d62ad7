"""Data that the other layers share: the model graph, values, expressions and primitives."""
