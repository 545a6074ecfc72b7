; Without functionals, nothing needs a level's whole history.
writer.levelconf.isRb = 1
writer.levelconf.growDyn = 0
writer.levelconf.nT = 1000
writer.levelconf.noHang = 2
