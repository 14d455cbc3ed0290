from .errors import InputError as InputError
from .geometry import Geometry as Geometry
from .media import Medium as Medium
from .media import water as water
from .planar.image import METHODS as METHODS
from .planar.image import Image as Image
from .planar.reconstruction import reconstruct as reconstruct
