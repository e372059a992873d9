"""The network: tensors in, tensors out. Equation numbers are those of the paper."""
