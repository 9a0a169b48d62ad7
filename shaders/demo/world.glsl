// The camera and the light, which every pass of the demo scene shares.
uniform vec3 eye;
uniform mat3 axes;  // the camera's right, up and back
uniform vec2 lens;
uniform vec3 light;
uniform vec3 zenith;
uniform vec3 horizon;
