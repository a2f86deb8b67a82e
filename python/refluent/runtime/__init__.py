"""What happens around compiled code: dispatch, exits and fallback."""
