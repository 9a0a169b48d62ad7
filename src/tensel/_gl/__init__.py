"""The OpenGL layer: the only place that makes raw GL calls. It knows nothing of models."""
