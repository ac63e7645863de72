"""What goes before and after CLOPE's passes: choosing r, polishing, and exactly K clusters."""
