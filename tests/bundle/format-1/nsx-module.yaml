schema_version: 1
module:
  name: "fastenhancer_t"
  type: algorithm
  version: "0.1.0"
support:
  ambiqsuite: true
  zephyr: true
integrations:
  zephyr:
    path: zephyr
    module_yml: zephyr/module.yml
    kconfig: zephyr/Kconfig
build:
  cmake:
    package: "fastenhancer_t"
    targets: ["nsx::fastenhancer_t"]
depends:
  required: []
  optional: []
compatibility:
  boards: ["*"]
  socs: ["*"]
  toolchains: ["*"]
