version: 1
backends: [local, docker, "ssh:devbox"]
policy: conservative
fallback: always
budgets: true
artifact_max_days: 30
artifact_max_mib: 64
publish_guard: true
public_registries: [registry.example.com]
openready_python: python3
openready_licence: MIT
openready_candidate: .openready-candidate
