"""The experiments of Jatmiko et al. (2016), and tests of its claims."""
