"""What a candidate may change, and the signs that it cheats. Pure functions of trees."""
