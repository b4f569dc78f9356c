# Pushes a twin with rtk beside the project's image, and gives later jobs its
# name and digest as RTK_IMAGE. docs/start.md says how to get the job's image.
add-rtk:
  stage: deploy
  image: registry.example.com/tools/rtk-inject:latest
  variables:
    GIT_STRATEGY: none
    SOURCE: $CI_REGISTRY_IMAGE:$CI_COMMIT_REF_SLUG
    RTK_INJECT_RTK_VERSION: "0.50.0"
    RTK_INJECT_SRC_USERNAME: $CI_REGISTRY_USER
    RTK_INJECT_SRC_PASSWORD: $CI_REGISTRY_PASSWORD
    RTK_INJECT_DST_USERNAME: $CI_REGISTRY_USER
    RTK_INJECT_DST_PASSWORD: $CI_REGISTRY_PASSWORD
    RTK_INJECT_CACHE_REF: $CI_REGISTRY_IMAGE
    RTK_INJECT_CACHE_DIR: $CI_PROJECT_DIR/.rtk-inject
  cache:
    key: rtk-inject
    paths: [.rtk-inject]
  script:
    - image=$(rtk-inject add "$SOURCE")
    - rtk-inject verify "$image"
    - echo "RTK_IMAGE=$image" >rtk.env
  artifacts:
    reports:
      dotenv: rtk.env
