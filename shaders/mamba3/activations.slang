// Activations that stay finite for every finite argument.
module activations;

public float sigmoid(float x) {
    let small = exp(-abs(x));
    return (x < 0 ? small : 1.0) / (1 + small);
}

public float silu(float x) {
    return x * sigmoid(x);
}

// The built-in tanh may overflow, and may lose all its digits near zero.
public float steady_tanh(float x) {
    let x2 = x * x;
    if (x2 < 0.0625) {
        let tail = 2.0 / 15 + x2 * (-17.0 / 315 + x2 * (62.0 / 2835));
        return x * (1 + x2 * (-1.0 / 3 + x2 * tail));
    }
    return 2 * sigmoid(2 * x) - 1;
}
