"""What runs inside an export's own process. Needs only torch and ExecuTorch."""
