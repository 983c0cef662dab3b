def strictest_quick_mode(device):
    """The interpreter finds races and strays in validate mode. Elsewhere that mode only takes long to compile."""
    return "validate" if device.backend == "interpreter" else "checked"
