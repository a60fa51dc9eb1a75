FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/biasvar \
    && /opt/biasvar/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home biasvar \
    && install -d -o biasvar -g biasvar /var/lib/biasvar /var/cache/biasvar
COPY --from=build /opt/biasvar /opt/biasvar
ENV PATH=/opt/biasvar/bin:$PATH \
    BIASVAR_DATA_DIR=/var/lib/biasvar \
    NUMBA_CACHE_DIR=/var/cache/biasvar
USER 10001
EXPOSE 8000
CMD ["biasvar", "serve", "--host", "0.0.0.0"]
