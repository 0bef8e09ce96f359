# The same image as scripts/image gives, for those who build with an engine:
#   docker buildx build --platform linux/amd64,linux/arm64 -f Containerfile -t NAME .
# Another architecture is cross-compiled, so no emulator is needed.

# Debian 12 or 13. It only builds: none of its files is in the result.
ARG BASE=debian:12-slim

FROM --platform=$BUILDPLATFORM $BASE AS build
WORKDIR /src
COPY . .
RUN scripts/setup
ARG TARGETARCH
RUN arch=$(echo "$TARGETARCH" | sed 's/amd64/x86_64/; s/arm64/aarch64/') && \
    if [ "$arch" != "$(uname -m)" ]; then \
        apt-get update -qq && apt-get install -qq --no-install-recommends \
            "gcc-$(echo "$arch" | tr _ -)-linux-gnu" "libc6-dev-$TARGETARCH-cross"; \
    fi && \
    .venv/bin/python -m release root /image --arch "$arch"

FROM scratch
COPY --from=build /image/ /
ENV PATH=/usr/lib/kubexpu/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
LABEL org.opencontainers.image.title=kubexpu \
      org.opencontainers.image.description="NVIDIA GPUs and Huawei Ascend NPUs under Kubernetes, in one install"
ENTRYPOINT ["kubexpu"]
