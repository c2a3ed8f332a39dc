name: "fastenhancer_t"
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
