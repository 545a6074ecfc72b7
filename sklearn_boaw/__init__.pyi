from .core.segments import Segments as Segments
