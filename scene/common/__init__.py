"""What every room uses: choices, values, stamps, options and the timeline."""
