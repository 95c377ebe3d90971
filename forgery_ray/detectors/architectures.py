"""Every architecture: its network, and the detector that runs that network over a picture.

They are named as text so that a worker which runs compiled networks never imports torch.
"""

import pkgutil
from typing import Any, NamedTuple


class Parts(NamedTuple):
    network: str
    detector: str
    gains_from_int8: bool = False


ARCHITECTURES = {
    "backbone_classifier": Parts("backbone_classifier:BackboneClassifier", "whole_image:WholeImageDetector"),
    "six_layer_cnn": Parts("six_layer_cnn:SixLayerCnn", "whole_image:WholeImageDetector", True),
    "four_block_cnn": Parts("four_block_cnn:FourBlockCnn", "whole_image:WholeImageDetector", True),
    "regional_ensemble": Parts("regional_ensemble:RegionalEnsemble", "whole_image:RegionalDetector"),
    "timm_classifier": Parts("timm_classifier:TimmClassifier", "whole_image:WholeImageDetector"),
    "seam_finder": Parts("seam_network:SeamNetwork", "splice:SpliceDetector", True),
    "match_verifier": Parts("match_verifier:MatchVerifier", "copy_move:CopyMoveDetector"),
    "generator_traces": Parts("generator_network:GeneratorNetwork", "ai_generated:GeneratedDetector"),
}


def network_class(architecture: str) -> Any:
    return pkgutil.resolve_name(f"forgery_ray.detectors.networks.{ARCHITECTURES[architecture].network}")


def detector_class(architecture: str) -> Any:
    return pkgutil.resolve_name(f"forgery_ray.detectors.{ARCHITECTURES[architecture].detector}")
