# From the top of the repository: docker build -f deploy/Dockerfile -t ckpt-tui:0.1.0 .
FROM python:3.11-slim
COPY pyproject.toml README.md LICENSE /src/
COPY ckpt_tui /src/ckpt_tui
RUN pip install --no-cache-dir /src
USER 65532:65532
ENTRYPOINT ["ckpt-tui"]
