// The kinds of row that vision/_drawing/shapes.py writes.

const float STROKE = 0.0, PLATE = 1.0, TEXT = 2.0, RING = 3.0;
