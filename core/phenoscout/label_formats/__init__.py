"""Reads what labelling programs export: COCO, labelme, CVAT, Pascal VOC, YOLO and sorted folders."""
