name: spatial_information
_target_: inherited_learned.statistics.spatial_information
position: position  # a label of coordinates, or of places
bins: 20  # along each coordinate
