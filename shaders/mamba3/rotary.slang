// Angles and plane rotations.
module rotary;

public static const float PI = 3.14159265358979;

// The same direction, in [-π, π].
public float wrap(float angle) {
    return clamp(angle - 2 * PI * round(angle / (2 * PI)), -PI, PI);
}

// (cos, sin) of an angle in [-π, π], by Taylor series. The built-ins promise only 11 bits.
public float2 direction(float angle) {
    let flipped = abs(angle) > PI / 2;
    let x = flipped ? (angle < 0 ? -PI : PI) - angle : angle;
    var series = float2(1, 1);
    [ForceUnroll]
    for (int n = 12; n > 0; n -= 2) {
        series = 1 - series * (x * x) * float2(1.0 / (n * (n - 1)), 1.0 / (n * (n + 1)));
    }
    return float2(flipped ? -series.x : series.x, x * series.y);
}

public float2 rotate(float2 pair, float2 by) {
    return float2(pair.x * by.x - pair.y * by.y, pair.x * by.y + pair.y * by.x);
}
