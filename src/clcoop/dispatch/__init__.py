"""Private: what all array algorithms share: operands, results, scratch and tiles."""
