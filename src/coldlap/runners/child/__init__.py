"""What runs inside a host lap's own process. Needs only torch and ExecuTorch."""
