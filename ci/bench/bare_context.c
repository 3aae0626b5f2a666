// The least that a CUDA process can do: create one context and exit.
int cuInit(unsigned);
int cuDevicePrimaryCtxRetain(void**, int);

int main(void) {
  void* context;
  return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0);
}
