{
 "name": "fairopt-model",
 "channels": [
  "conda-forge"
 ],
 "dependencies": [
  "python=3.11.7",
  "pip",
  {
   "pip": [
    "mlflow==3.19.0",
    "numpy==2.4.6",
    "pandas==3.1.2",
    "pyarrow==26.0.1",
    "pydantic==2.14.4",
    "safetensors==0.8.0",
    "scipy==1.17.1",
    "threadpoolctl==3.8.0",
    "lightgbm==4.7.0"
   ]
  }
 ]
}
