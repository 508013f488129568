# On a GPU:  docker compose up
# On a CPU:  docker compose up wildkey-cpu

# A setting with no value here comes from your shell or from `.env`. Paths start from ./artifacts.
x-settings: &settings
  HF_TOKEN:
  WILDKEY_ALLOWED_HOSTS: wildkey,wildkey-cpu,${WILDKEY_ALLOWED_HOSTS:-}
  WILDKEY_PUBLISHED_HOST: ${WILDKEY_PUBLISHED_HOST:-${WILDKEY_HOST:-127.0.0.1}}
  WILDKEY_FUNGI:
  WILDKEY_PLANTS:
  WILDKEY_COVER:
  WILDKEY_COVER_BACKBONE:
  WILDKEY_MODELS:
  WILDKEY_PROJECT:
  WILDKEY_API_KEY:
  WILDKEY_KEYS_FILE:
  WILDKEY_CORS_ORIGINS:
  WILDKEY_ROOT_PATH:
  WILDKEY_CUTOFF:
  WILDKEY_PRECISION:
  WILDKEY_COMPILE:
  WILDKEY_GPU_DECODE:
  WILDKEY_GPU_MEMORY_GB:
  WILDKEY_WORKERS:
  WILDKEY_MAX_PHOTO_BYTES:
  WILDKEY_MAX_PHOTO_PIXELS:
  WILDKEY_MAX_BODY_BYTES:
  WILDKEY_MAX_PHOTOS:
  WILDKEY_MAX_TILES:
  WILDKEY_MAX_REQUESTS:
  WILDKEY_PIXEL_BUDGET:
  WILDKEY_UPLOAD_TIMEOUT:

x-wildkey: &wildkey
  init: true
  restart: unless-stopped
  stop_grace_period: 2m
  ports:
    - "${WILDKEY_HOST:-127.0.0.1}:${WILDKEY_PORT:-8000}:8000"
  volumes:
    - ./artifacts:/bundles:ro
    - cache:/cache
    - projects:/projects

services:
  wildkey:
    <<: *wildkey
    build: .
    environment:
      <<: *settings
      WILDKEY_DEVICE: ${WILDKEY_DEVICE:-cuda}
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  wildkey-cpu:
    <<: *wildkey
    profiles: [cpu]
    build:
      context: .
      args:
        DEVICE: cpu
    environment: *settings

volumes:
  cache:
  projects:
