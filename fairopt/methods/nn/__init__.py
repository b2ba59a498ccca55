"""What the methods that train as Lightning stacks have in common."""
