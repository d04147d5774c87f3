float word(uint i) {
    return words[i];  // executions=6 banks=35/3
}
