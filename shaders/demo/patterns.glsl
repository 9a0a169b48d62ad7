// Patterns averaged over a pixel, so that they do not shimmer.

// 1 where `depth` is positive.
float inside(float depth) {
    return clamp(0.5 + depth / max(fwidth(depth), 1e-6), 0.0, 1.0);
}

// A square wave of period 1, between -1 and 1.
float wave(float x) {
    float width = max(fwidth(x), 1e-3);
    return (abs(fract(x - 0.5 * width) - 0.5) - abs(fract(x + 0.5 * width) - 0.5)) / width;
}
