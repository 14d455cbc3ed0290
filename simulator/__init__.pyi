from .fields import scattered_field as scattered_field
from .phantoms.ground_truth import section as section
from .phantoms.phantom import Phantom as Phantom
from .phantoms.registry import PHANTOMS as PHANTOMS
from .phantoms.registry import load_phantom as load_phantom
