"""The twin: a simulated world around the compiled firmware and the real tracker."""
