"""The scene and the loop behind `tensel demo`."""
